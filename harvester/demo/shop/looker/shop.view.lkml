view: sales {
  sql_table_name: shop.marts.daily_revenue ;;
  dimension_group: ordered { type: time timeframes: [date, week] sql: ${TABLE}.order_date ;; }
  dimension: region {}
  measure: total_revenue { type: sum sql: ${TABLE}.revenue ;; }
  measure: total_orders { type: sum sql: ${TABLE}.orders ;; }
  measure: average_basket { type: number sql: ${total_revenue} / NULLIF(${total_orders}, 0) ;; }
}

view: campaigns {
  sql_table_name: shop.marketing.campaign_results ;;
  dimension: name { sql: ${TABLE}.campaign ;; }
  measure: visits { type: sum sql: ${TABLE}.sessions ;; }
}

view: buyers {
  sql_table_name: shop.core.dim_customers ;;
  dimension: id { primary_key: yes sql: ${TABLE}.customer_id ;; }
  dimension: address { sql: ${TABLE}.email ;; }
}

view: buyer_value {
  sql_table_name: shop.marts.customer_ltv ;;
  dimension: buyer_id { sql: ${TABLE}.customer_id ;; }
  measure: spent { type: sum sql: ${TABLE}.lifetime_value ;; }
}
