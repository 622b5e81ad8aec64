sources:
  - name: raw
    tables:
      - name: orders
      - name: customers
        columns:
          - name: email
            config:
              tags: [pii]

groups:
  - name: finance
    owner:
      name: finance

models:
  - name: customer_totals
    config:
      group: finance
  - name: order_facts
    config:
      meta:
        owner: sales

exposures:
  - name: weekly_revenue
    type: dashboard
    owner:
      name: board
    depends_on:
      - ref('customer_totals')
