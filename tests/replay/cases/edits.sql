-- case: an edited statement ends the edges of the old one, once that has missed two runs
insert into t (v) select x from a
[+1d] insert into t (v) select x from a
[+1d] insert into t (v) select x from a
[+1d] insert into t (v) select y from b
[+1d] insert into t (v) select y from b
-- edge: a.x > t.v from 1 to 5
-- edge: b.y > t.v from 4

-- case: a statement that ran on two days is no routine
insert into t (v) select x from a
[+1d] insert into t (v) select x from a
[+1d] insert into t (v) select y from b
[+1d] insert into t (v) select y from b
[+1d] insert into t (v) select y from b
-- edge: a.x > t.v from 1
-- edge: b.y > t.v from 3

-- case: a statement that ran beside another is not its successor
insert into t (v) select x from a
insert into t (v) select y from b
[+1d] insert into t (v) select x from a
insert into t (v) select y from b
[+1d] insert into t (v) select x from a
insert into t (v) select y from b
[+1d] insert into t (v) select y from b
[+1d] insert into t (v) select y from b
-- edge: a.x > t.v from 1
-- edge: b.y > t.v from 2

-- case: a weekly statement has missed no run after two days
insert into t (v) select x from a
[+7d] insert into t (v) select x from a
[+7d] insert into t (v) select x from a
[+1d] insert into t (v) select y from b
[+1d] insert into t (v) select y from b
-- edge: a.x > t.v from 1
-- edge: b.y > t.v from 4

-- case: a new statement that fills other columns is no successor
insert into t (v) select x from a
[+1d] insert into t (v) select x from a
[+1d] insert into t (v) select x from a
[+1d] insert into t (w) select y from b
[+1d] insert into t (w) select y from b
-- edge: a.x > t.v from 1
-- edge: b.y > t.w from 4
