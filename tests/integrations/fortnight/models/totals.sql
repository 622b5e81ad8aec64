{{ config(meta={'owner': 'finance'}) }}
select sum(net) as revenue from {{ ref('sales') }}
