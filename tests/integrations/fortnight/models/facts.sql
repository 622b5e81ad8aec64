{{ config(materialized='incremental', unique_key='id') }}
select id, status from {{ source('raw', 'orders') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
