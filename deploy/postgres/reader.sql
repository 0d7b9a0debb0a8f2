-- Grafana's role: it reads scores, limits and alarms, and no token, webhook, raw scan or payload.
-- Run this with psql as the tables' owner, after each migration or restore. It can be repeated.
-- Making the role needs CREATEROLE. The password comes from the variable READER_PASSWORD.
\set ON_ERROR_STOP on
\set password ''
\getenv password READER_PASSWORD
SELECT :'password' = '' AS no_password, current_database() AS database, current_schema() AS schema,
       to_regrole('varisource_reader') IS NULL AS new \gset
\if :no_password
DO 'BEGIN RAISE ''Set READER_PASSWORD to the password for varisource_reader.''; END';
\endif

BEGIN;
\if :new
CREATE ROLE varisource_reader;
\endif
ALTER ROLE varisource_reader LOGIN CONNECTION LIMIT 10 PASSWORD :'password';
ALTER ROLE varisource_reader SET statement_timeout = '15s';
ALTER ROLE varisource_reader SET idle_in_transaction_session_timeout = '15s';
ALTER ROLE varisource_reader SET default_transaction_read_only = on;
ALTER ROLE varisource_reader SET jit = off; -- compiling a dashboard's query takes longer than it
ALTER ROLE varisource_reader SET timezone = 'UTC'; -- times are stored in UTC, with no zone
ALTER ROLE varisource_reader IN DATABASE :"database" SET search_path = :"schema";

GRANT CONNECT ON DATABASE :"database" TO varisource_reader;
GRANT USAGE ON SCHEMA :"schema" TO varisource_reader;
REVOKE ALL ON ALL TABLES IN SCHEMA :"schema" FROM varisource_reader;

-- By column, so that nothing that a later release adds is open by accident.
GRANT SELECT (id, name, settings, state, last_sequence, heard_at) ON streams TO varisource_reader;
GRANT SELECT (stream_id, sequence, part_id, measured_at, arrived_at, history, model_id, paused)
    ON scans TO varisource_reader;
GRANT SELECT (stream_id, sequence, model_id, coordinates, t2, residual, local, missing, severity,
              flag, reason, adjusted, t2_limit, residual_limit, verdict, verdict_reasons, rules,
              quantities)
    ON scores TO varisource_reader;
GRANT SELECT (stream_id, sequence, name, value) ON tags TO varisource_reader;
GRANT SELECT (id, stream_id, created_at, description) ON models TO varisource_reader;
GRANT SELECT (id, model_id, bounds) ON limits TO varisource_reader;
GRANT SELECT (id, stream_id, limits_id, first_sequence, started_at, cause, parts, flagged)
    ON chart_periods TO varisource_reader;
GRANT SELECT (id, stream_id, raised_sequence, raised_at, ended_at, closed_at, state, kind, source,
              diagnosis, cause, action, accepted)
    ON alarms TO varisource_reader;
GRANT SELECT (stream_id, number, name) ON source_names TO varisource_reader;
GRANT SELECT (id, stream, received_at, cause, sequence) ON rejections TO varisource_reader;
COMMIT;
