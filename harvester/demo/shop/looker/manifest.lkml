project_name: "shop_bi"
