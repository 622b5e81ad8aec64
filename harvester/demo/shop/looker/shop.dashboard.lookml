- dashboard: weekly_trading
  title: Weekly trading
  elements:
  - {title: Revenue by week, model: shop, explore: sales, fields: [sales.ordered_week, sales.total_revenue]}
  - {title: Basket by region, model: shop, explore: sales, fields: [sales.region, sales.average_basket]}

- dashboard: growth
  title: Growth
  elements:
  - {title: Visits by campaign, model: shop, explore: campaigns, fields: [campaigns.name, campaigns.visits]}
  - {title: Best customers, model: shop, explore: buyers, fields: [buyers.address, buyer_value.spent]}
