origins: ["shop.raw.countries"]
loaders: [FIVETRAN]
owners:
  "shop.raw.*": data-platform
  "shop.staging.*": analytics
  "shop.core.*": analytics
  "shop.marts.*": analytics
  "shop.finance.*": finance
  "shop.marketing.*": marketing
  "shop_bi.weekly_trading": finance
  "shop_bi.growth": marketing
tags:
  pii: ["*.email", "*.full_name", "*.phone"]
prices: {credit: 3, tib_stored: 23}
