# A file, and its top-level statements.
- dialect: ''
  text: 'select 1; ;select '';'' -- ;

    ; /* ; */'
  statements:
  - select 1
  - select ';' -- ;

- dialect: ''
  text: "\uFEFFselect 1"
  statements:
  - select 1

- dialect: postgres
  text: '\echo it''s

    select $a$;$$;$a$;

    \i x.sql

    select 2 \gset

    select 3'
  statements:
  - select $a$;$$;$a$
  - select 2
  - select 3

- dialect: postgres
  text: select '\'; select E'\';'
  statements:
  - select '\'
  - select E'\';'

- dialect: postgres
  text: /* a /* ; */ ; */ select a$b$; select 2
  statements:
  - select a$b$
  - select 2

- dialect: postgres
  text: "COPY t FROM stdin;\n1\tit's;\n\\.\nselect 1"
  statements:
  - COPY t FROM stdin
  - select 1

- dialect: postgres
  text: begin; select 1; end;
  statements:
  - begin
  - select 1
  - end

- dialect: postgres
  text: create function f() returns int begin atomic select 1; end; select 2
  statements:
  - create function f() returns int begin atomic select 1; end
  - select 2

- dialect: snowflake
  text: 'put file:///a//b @s/it''s; // ;

    select ''\'';'''
  statements:
  - put file:///a//b @s/it's
  - select '\';'

- dialect: snowflake
  text: create task t as declare x int; begin x := 1; end; select 1
  statements:
  - create task t as declare x int; begin x := 1; end
  - select 1

- dialect: bigquery
  text: 'select ''''''a'';''''''; # ;

    select ";"'
  statements:
  - select '''a';'''
  - select ";"

- dialect: bigquery
  text: begin select case when a then 1 end; if x then select 1; end if; end; select 2
  statements:
  - begin select case when a then 1 end; if x then select 1; end if; end
  - select 2

- dialect: databricks
  text: select r'\'; select 2
  statements:
  - select r'\'
  - select 2

- dialect: oracle
  text: 'select q''[it''s;]'' from dual;

    /

    select 2'
  statements:
  - select q'[it's;]' from dual
  - select 2

- dialect: mysql
  text: 'DELIMITER $$

    create procedure p() begin select 1; end$$

    DELIMITER ;

    select 2;'
  statements:
  - create procedure p() begin select 1; end
  - select 2

- dialect: tsql
  text: 'create proc p as select 1; select 2

    GO

    select [a;b] from t

    go 2

    '
  statements:
  - create proc p as select 1; select 2
  - select [a;b] from t

- dialect: tsql
  text: set nocount on insert t select 1 union select 2 update t set a = 1 drop table if exists u
  statements:
  - set nocount on
  - insert t select 1 union select 2
  - update t set a = 1
  - drop table if exists u

- dialect: ''
  text: select 1; select 'cut; off
  statements:
  - select 1
  - select 'cut; off

- dialect: oracle
  text: 'create procedure p is n number; begin delete from t; end;

    /

    select 1'
  statements:
  - create procedure p is n number; begin delete from t; end
  - select 1

- dialect: postgres
  text: "copy t from stdin;\nselect 1;\ncopy t from stdin;\ncut\toff"
  statements:
  - copy t from stdin
  - select 1
  - copy t from stdin

- dialect: snowflake
  text: "\\set a it's\nselect 1;\n  \\i x.sql\nselect \\N; select 2"
  statements:
  - select 1
  - select \N
  - select 2
