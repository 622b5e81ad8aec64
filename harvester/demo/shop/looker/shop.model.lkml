connection: "snowflake"
include: "*.view"
include: "*.dashboard"

explore: sales {}
explore: campaigns {}
explore: buyers {
  join: buyer_value {
    sql_on: ${buyers.id} = ${buyer_value.buyer_id} ;;
    relationship: one_to_one
  }
}
