SELECT current_setting('log_statement') AS log_statement,
       current_setting('log_min_duration_statement') AS log_min_duration_statement,
       current_setting('log_min_error_statement') AS log_min_error_statement,
       current_setting('log_destination') AS log_destination,
       current_setting('log_line_prefix') AS log_line_prefix,
       current_setting('pgaudit.log', true) AS "pgaudit.log",
       current_setting('lc_messages') AS lc_messages
