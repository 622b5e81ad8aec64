"""The keywords that more than one lexical step knows."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.upper().split())


QUERY_VERBS = words("select with from values table")
WRITE_VERBS = words("insert update delete merge upsert replace copy truncate create alter drop")
TRANSACTION_VERBS = words("begin start commit rollback savepoint release end abort save")
VERBS = (
    QUERY_VERBS
    | WRITE_VERBS
    | TRANSACTION_VERBS
    | words(
        """analyze cache call case comment deallocate declare desc describe do exec execute explain export for
        get grant if let list load lock loop optimize perform prepare put raise refresh rename repeat reset
        return revoke set show undrop unload unset use vacuum while"""
    )
)

# Objects whose definition is code that runs later.
ROUTINES = words("procedure proc function task trigger event alert macro package")
# What may stand between CREATE and the kind of object.
MODIFIERS = words(
    """or replace alter refresh temp temporary transient volatile global local private unlogged secure
    recursive external foreign materialized dynamic iceberg hybrid snapshot streaming live managed multiset
    set force aggregate constraint editionable noneditionable unique virtual interactive"""
)

# Words that are not columns when they stand in an expression, nor tables or aliases after FROM.
KEYWORDS = words(
    """all and any array as asc at between both by case cast collate cross current current_date current_time
    current_timestamp current_user default desc distinct div else end escape except exists false fetch
    filter following for from full group having if ignore ilike in inner intersect interval into is join
    lateral leading left like limit localtime localtimestamp minus natural not null nulls offset on only or
    order outer over partition preceding qualify regexp respect returning right rlike select session_user
    set similar some sysdate systimestamp then to top trailing true unbounded union using values when where
    window with within"""
)

TYPES = words(
    """bigint bignumeric binary bit bool boolean bytes char character date datetime datetime2 datetimeoffset
    dec decimal double float int integer json jsonb nchar number numeric nvarchar precision real smallint
    string text time timestamp timestamp_ltz timestamp_ntz timestamp_tz timestamptz tinyint uuid varbinary
    varchar varchar2 varying vector without zone"""
)

_UNITS = "year quarter month week day hour minute second millisecond microsecond nanosecond"
DATE_PARTS = words(
    f"""{_UNITS} {_UNITS.replace(" ", "s ")}s century decade millennium epoch epoch_second epoch_millisecond
    dow doy isodow isoweek isoyear dayofweek dayofweekiso dayofmonth dayofyear weekday weekofyear weekiso
    yearofweek y yy yyyy yr yrs q qtr mm mon mons w wk d dd h hh hr hrs m mi min mins s sec secs ms us ns"""
)
