shop:
  target: prod
  outputs:
    prod: &server
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('SHOP_PORT') | as_number }}"
      user: dbt
      password: ""
      dbname: postgres
      schema: public
    dev: {<<: *server, user: ann, schema: ann}
    ci: {<<: *server, user: ann, schema: ci}
