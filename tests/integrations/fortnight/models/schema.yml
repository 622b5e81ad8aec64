sources:
  - name: raw
    tables: [{name: orders}, {name: people}]
models:
  - name: people
    columns:
      - name: email
        data_tests: [not_null]
