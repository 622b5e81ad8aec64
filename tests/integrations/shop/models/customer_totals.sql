{{ config(materialized='table') }}
select c.id as customer_id, c.email, sum(f.euros) as revenue
from {{ source('raw', 'customers') }} c
left join {{ ref('order_facts') }} f on f.customer_id = c.id
group by 1, 2
-- a last line that is a comment
