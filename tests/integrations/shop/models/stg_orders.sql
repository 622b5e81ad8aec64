{{ config(materialized='view') }}
select id as order_id, customer_id, cents / 100.0 as amount, currency, updated_at
from {{ source('raw', 'orders') }}
where status <> 'test'
