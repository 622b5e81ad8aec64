{{ config(meta={'owner': 'growth'}) }}
select id, phone from {{ ref('people') }}
