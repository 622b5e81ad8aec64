{{ config(materialized='incremental', unique_key='order_id') }}
select order_id, customer_id, euros, updated_at as loaded_at
from {{ ref('converted') }}
{% if is_incremental() %}
where updated_at > (select max(loaded_at) from {{ this }})
{% endif %}
