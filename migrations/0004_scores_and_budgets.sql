-- More drivers, the price catalogue, what scores are computed from, and budgets.

ALTER TABLE providers
    ADD access_key_id_ref text CONSTRAINT providers_access_key_is_ref CHECK (access_key_id_ref ~ '^(env|file|store):'),
    ADD session_token_ref text CONSTRAINT providers_session_is_ref CHECK (session_token_ref ~ '^(env|file|store):'),
    ADD region text;

-- A model's row holds only what someone typed. The rest is filled in from listed_models when it is read.
ALTER TABLE models
    ADD tiers jsonb NOT NULL DEFAULT '[]',
    ADD max_output_tokens integer,
    ADD tools boolean,
    ADD images boolean;

CREATE TABLE listed_models (
    id text NOT NULL,
    vendor text NOT NULL,
    listed_on date NOT NULL,
    model jsonb NOT NULL,
    CONSTRAINT listed_models_pkey PRIMARY KEY (id, vendor)
);

ALTER TABLE steps
    ADD score double precision,
    -- Which entries were passed over on the way to this one, and why.
    ADD note text,
    ADD cost_reported boolean NOT NULL DEFAULT false,
    -- Whether the provider did its part. NULL where the step says nothing about that: a probe, a stop, a bad request.
    ADD provider_ok boolean,
    ADD retry_after_ms bigint;
UPDATE steps SET provider_ok = true WHERE status = 'done' AND purpose <> 'probe';
CREATE INDEX steps_by_entry ON steps (provider, model, started_at DESC) WHERE provider_ok IS NOT NULL;

-- The sum of a run's priced steps, kept so that the dearest runs of a month are found without reading any step.
ALTER TABLE runs ADD priced_usd numeric;
UPDATE runs SET priced_usd = (SELECT sum(cost_usd) FROM steps WHERE run_id = runs.id) WHERE status <> 'running';
CREATE INDEX runs_by_cost ON runs (owner_id, date_trunc('month', started_at AT TIME ZONE 'UTC'), priced_usd DESC)
    WHERE priced_usd > 0;

CREATE FUNCTION price_run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.priced_usd := (SELECT sum(cost_usd) FROM steps WHERE run_id = NEW.id);
    RETURN NEW;
END $$;

CREATE TRIGGER runs_priced_when_ended BEFORE UPDATE OF status ON runs FOR EACH ROW
    WHEN (OLD.status = 'running' AND NEW.status <> 'running') EXECUTE FUNCTION price_run();

-- What a step's cached tokens would have cost as plain input, less what they did cost. Writes make it negative.
CREATE FUNCTION cache_saving(step steps) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN coalesce(
    (step.cache_read_tokens * (step.input_usd_per_mtok - step.cache_read_usd_per_mtok)
        + step.cache_write_tokens * (step.input_usd_per_mtok - step.cache_write_usd_per_mtok)) * 0.000001, 0);

-- Totals over whole days are read from here, so that a busy month has no more rows than a quiet one.
CREATE TABLE spend_days (
    day date NOT NULL,
    owner_id uuid NOT NULL,
    purpose text NOT NULL,
    agent text,
    route text,
    provider text NOT NULL,
    model text NOT NULL,
    steps bigint NOT NULL,
    unpriced_steps bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    cost_usd numeric NOT NULL,
    cache_saved_usd numeric NOT NULL,
    CONSTRAINT spend_days_once UNIQUE NULLS NOT DISTINCT (day, owner_id, purpose, agent, route, provider, model)
);

INSERT INTO spend_days
SELECT (s.started_at AT TIME ZONE 'UTC')::date, owner_id, purpose, agent, s.route, provider, model, count(*),
       count(*) FILTER (WHERE cost_usd IS NULL), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
       coalesce(sum(cache_read_tokens), 0), coalesce(sum(cache_write_tokens), 0), coalesce(sum(cost_usd), 0),
       sum(cache_saving(s))
FROM steps s JOIN runs ON id = run_id WHERE s.status <> 'running' GROUP BY 1, 2, 3, 4, 5, 6, 7;

CREATE FUNCTION count_step_in_day() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO spend_days AS d
    SELECT (NEW.started_at AT TIME ZONE 'UTC')::date, r.owner_id, NEW.purpose, r.agent, NEW.route, NEW.provider,
           NEW.model, 1, (NEW.cost_usd IS NULL)::int, coalesce(NEW.input_tokens, 0), coalesce(NEW.output_tokens, 0),
           coalesce(NEW.cache_read_tokens, 0), coalesce(NEW.cache_write_tokens, 0), coalesce(NEW.cost_usd, 0),
           cache_saving(NEW)
    FROM runs r WHERE r.id = NEW.run_id
    ON CONFLICT ON CONSTRAINT spend_days_once DO UPDATE SET
        steps = d.steps + 1,
        unpriced_steps = d.unpriced_steps + excluded.unpriced_steps,
        input_tokens = d.input_tokens + excluded.input_tokens,
        output_tokens = d.output_tokens + excluded.output_tokens,
        cache_read_tokens = d.cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = d.cache_write_tokens + excluded.cache_write_tokens,
        cost_usd = d.cost_usd + excluded.cost_usd,
        cache_saved_usd = d.cache_saved_usd + excluded.cache_saved_usd;
    RETURN NULL;
END $$;

CREATE TRIGGER steps_count_in_day_when_ended AFTER UPDATE OF status ON steps FOR EACH ROW
    WHEN (OLD.status = 'running' AND NEW.status <> 'running') EXECUTE FUNCTION count_step_in_day();

CREATE TABLE budgets (
    only_row boolean CONSTRAINT budgets_pkey PRIMARY KEY DEFAULT true CONSTRAINT budgets_one_row CHECK (only_row),
    day_usd numeric,
    month_usd numeric
);
INSERT INTO budgets DEFAULT VALUES;
