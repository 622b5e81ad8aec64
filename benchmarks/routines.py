"""A folder of procedures that call each other, fill their own tables and share one log table."""

from pathlib import Path

_FIRST = """create table t0 (id int, total int, label text);
create table job_log (step text);
create procedure load0(since int) language sql as 'select 1';
create procedure note(step text) language plpgsql as $$
begin insert into job_log (step) values (step); end $$;
"""
_LOAD = """create table t{n} (id int, total int, label text);
create procedure load{n}(since int) language plpgsql as $$
declare top int;
begin
  call note('start');
  select max(id) into top from t{source};
  create temp table fresh as select id, total * {n} as total, label from t{source} where id > since;
  insert into t{n} select id, total + top, upper(label) from fresh;
  insert into job_log (step) values ('load');
  if top > 0 then call load{callee}(top); end if;
end $$;
"""


def write(folder: Path, count: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "0.sql").write_text(_FIRST)
    for n in range(1, count):
        (folder / f"{n}.sql").write_text(_LOAD.format(n=n, source=n // 2, callee=n // 10 * 10 * (n % 10 > 0)))
    return folder
