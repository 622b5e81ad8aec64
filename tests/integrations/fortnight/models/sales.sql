select id, price - discount as net, discount / price as rebate
from {{ source('raw', 'orders') }}
where status = 'paid'
