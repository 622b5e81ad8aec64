{{ config(materialized='view') }}
select id, email, phone from {{ source('raw', 'people') }}
