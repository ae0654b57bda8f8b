//! PostgreSQL's optional extensions. The store works without them, so their failure is only a warning.

use super::Store;
use super::database::Work;
use super::sql::{Cell, Done, Engine, Sql, cells};

/// Statements that are run in one transaction, where the server has the extension and they have not run yet.
struct Use {
    extension: &'static str,
    /// Gives a row once they have run.
    done: &'static str,
    statements: &'static [&'static str],
    otherwise: &'static str,
}

const USES: [Use; 3] = [
    Use {
        extension: "pg_trgm",
        done: "SELECT 'done' WHERE to_regclass('call_trigrams') IS NOT NULL",
        statements: &["CREATE INDEX call_trigrams ON call_texts USING gin (searched gin_trgm_ops)"],
        otherwise: "a search for a rare word reads every call's text",
    },
    Use {
        extension: "timescaledb",
        done: "SELECT 'done' WHERE to_regproc('antiphon_now_ms') IS NOT NULL",
        statements: &[
            "SELECT create_hypertable('stage_timings', 'started_ms', chunk_time_interval => 86400000::bigint,
                 create_default_indexes => false, if_not_exists => true, migrate_data => true)::text",
            "CREATE FUNCTION antiphon_now_ms() RETURNS bigint LANGUAGE sql STABLE
                 AS 'SELECT (extract(epoch FROM now()) * 1000)::bigint'",
            "SELECT set_integer_now_func('stage_timings', 'antiphon_now_ms')::text",
        ],
        otherwise: "stage timings stay a plain table",
    },
    // On its own, since TimescaleDB's Apache edition has hypertables and no rollups.
    Use {
        extension: "timescaledb",
        done: "SELECT 'done' WHERE to_regclass('stage_timings_hourly') IS NOT NULL",
        statements: &[
            "CREATE MATERIALIZED VIEW stage_timings_hourly WITH (timescaledb.continuous) AS
                 SELECT time_bucket(3600000::bigint, started_ms) AS hour_ms, tenant, agent, stage, provider, model,
                        count(*) AS runs, count(*) FILTER (WHERE duration_us > ceiling_us) AS over_ceiling,
                        percentile_disc(0.5) WITHIN GROUP (ORDER BY duration_us) AS p50_us,
                        percentile_disc(0.95) WITHIN GROUP (ORDER BY duration_us) AS p95_us,
                        percentile_disc(0.99) WITHIN GROUP (ORDER BY duration_us) AS p99_us
                 FROM stage_timings GROUP BY 1, tenant, agent, stage, provider, model
                 WITH NO DATA",
            "SELECT add_continuous_aggregate_policy('stage_timings_hourly', start_offset => 86400000::bigint,
                 end_offset => 3600000::bigint, schedule_interval => interval '30 minutes')::text",
        ],
        otherwise: "stage timings have no hourly rollup",
    },
];

impl Use {
    fn is_wanted(&self, sql: &dyn Sql) -> Done<bool> {
        let gives_row = |statement: &str, parameters: &[Cell]| {
            sql.all(statement, parameters, |_| Ok(())).map(|rows| !rows.is_empty())
        };
        Ok(sql.engine() == Engine::Postgres
            && gives_row("SELECT 'there' FROM pg_available_extensions WHERE name::text = $1", cells![self.extension])?
            && !gives_row(self.done, &[])?)
    }

    fn apply(&self, sql: &dyn Sql) -> Done<()> {
        // Another node may have been quicker.
        if self.is_wanted(sql)? {
            sql.run(&format!("CREATE EXTENSION IF NOT EXISTS {}", self.extension), &[])?;
            self.statements.iter().try_for_each(|statement| sql.run(statement, &[]).map(drop))?;
        }
        Ok(())
    }
}

impl Store {
    /// Fails only if the database cannot be asked what it has. It blocks.
    pub fn use_extensions(&self) -> Result<(), String> {
        let wanted = self.read(|sql| USES.iter().map(|each| each.is_wanted(sql)).collect::<Done<Vec<_>>>())?;
        for (each, _) in USES.iter().zip(wanted).filter(|(_, is_wanted)| *is_wanted) {
            if let Err(error) = self.ledger.transact(Work::Migrate, |sql| each.apply(sql)) {
                tracing::warn!("the extension {} could not be used, so {}: {error}", each.extension, each.otherwise);
            }
        }
        Ok(())
    }
}
