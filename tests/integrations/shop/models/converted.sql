{{ config(materialized='ephemeral') }}
select o.*, o.amount * r.rate as euros
from {{ ref('stg_orders') }} o
join {{ ref('rates') }} r on r.currency = o.currency
