-- Calls from other programs, caps, members and the audit trail.

ALTER TABLE users
    ADD enabled boolean NOT NULL DEFAULT true,
    ADD cap_usd numeric,
    ADD password_set_at timestamptz;

-- NULL for the first admin's links, which last until one is used.
ALTER TABLE setup_links ADD expires_at timestamptz;

-- A revoked key keeps its row, so that its spend keeps its name.
ALTER TABLE keys
    ADD cap_usd numeric,
    ADD requests_per_minute integer,
    ADD store_content boolean NOT NULL DEFAULT false,
    ADD last_used_at timestamptz,
    ADD revoked_at timestamptz;
DROP INDEX keys_name_unique;
CREATE UNIQUE INDEX keys_name_unique ON keys (owner_id, lower(name)) WHERE revoked_at IS NULL;

ALTER TABLE runs
    ADD key_id uuid,
    -- The body of a call, if its key asks for that.
    ADD request text;

-- What an unpriced step counts for against a cap. It is part of no spend.
ALTER TABLE steps ADD estimate_usd numeric;

ALTER TABLE spend_days
    ADD key_id uuid,
    ADD estimate_usd numeric NOT NULL DEFAULT 0,
    DROP CONSTRAINT spend_days_once,
    ADD CONSTRAINT spend_days_once
        UNIQUE NULLS NOT DISTINCT (day, owner_id, purpose, agent, route, provider, model, key_id);

-- Steps are written in batches, and a batch changes each total once.
DROP FUNCTION count_step, count_step_in_day CASCADE;

CREATE FUNCTION count_steps() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    ended steps[];
BEGIN
    IF TG_OP = 'INSERT' THEN
        ended := array(SELECT s::steps FROM written s WHERE status <> 'running');
    ELSE
        ended := array(SELECT s::steps FROM written s WHERE status <> 'running'
                       AND (run_id, number) NOT IN (SELECT run_id, number FROM replaced WHERE status <> 'running'));
    END IF;
    IF cardinality(ended) = 0 THEN
        RETURN NULL;
    END IF;

    -- Rows are locked in one order, so that two batches cannot deadlock.
    INSERT INTO spend_hours AS h
    SELECT date_trunc('hour', s.started_at, 'UTC'), owner_id, purpose, agent, s.route, provider, model, count(*),
           count(*) FILTER (WHERE s.status = 'failed'), count(*) - count(cost_usd), coalesce(sum(input_tokens), 0),
           coalesce(sum(output_tokens), 0), coalesce(sum(cache_read_tokens), 0), coalesce(sum(cache_write_tokens), 0),
           coalesce(sum(cost_usd), 0)
    FROM unnest(ended) s JOIN runs ON id = run_id GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 1, 2, 3, 4, 5, 6, 7
    ON CONFLICT ON CONSTRAINT spend_hours_once DO UPDATE SET
        steps = h.steps + excluded.steps,
        failed_steps = h.failed_steps + excluded.failed_steps,
        unpriced_steps = h.unpriced_steps + excluded.unpriced_steps,
        input_tokens = h.input_tokens + excluded.input_tokens,
        output_tokens = h.output_tokens + excluded.output_tokens,
        cache_read_tokens = h.cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = h.cache_write_tokens + excluded.cache_write_tokens,
        cost_usd = h.cost_usd + excluded.cost_usd;

    INSERT INTO spend_days AS d
    SELECT (s.started_at AT TIME ZONE 'UTC')::date, owner_id, purpose, agent, s.route, provider, model, count(*),
           count(*) - count(cost_usd), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
           coalesce(sum(cache_read_tokens), 0), coalesce(sum(cache_write_tokens), 0), coalesce(sum(cost_usd), 0),
           sum(cache_saving(s)), key_id, coalesce(sum(estimate_usd), 0)
    FROM unnest(ended) s JOIN runs ON id = run_id
    GROUP BY 1, 2, 3, 4, 5, 6, 7, key_id ORDER BY 1, 2, 3, 4, 5, 6, 7, key_id
    ON CONFLICT ON CONSTRAINT spend_days_once DO UPDATE SET
        steps = d.steps + excluded.steps,
        unpriced_steps = d.unpriced_steps + excluded.unpriced_steps,
        input_tokens = d.input_tokens + excluded.input_tokens,
        output_tokens = d.output_tokens + excluded.output_tokens,
        cache_read_tokens = d.cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = d.cache_write_tokens + excluded.cache_write_tokens,
        cost_usd = d.cost_usd + excluded.cost_usd,
        cache_saved_usd = d.cache_saved_usd + excluded.cache_saved_usd,
        estimate_usd = d.estimate_usd + excluded.estimate_usd;
    RETURN NULL;
END $$;

CREATE TRIGGER steps_counted_when_written AFTER INSERT ON steps
    REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION count_steps();
CREATE TRIGGER steps_counted_when_ended AFTER UPDATE ON steps
    REFERENCING OLD TABLE AS replaced NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION count_steps();

-- All that can be configured. The audit trail is the difference that a change makes to this view, so a secret
-- appears here only as a mark that changes with it.
CREATE VIEW configuration (kind, id, name, state) AS
SELECT 'provider', name, name, to_jsonb(p) - 'name' || (
           SELECT coalesce(jsonb_object_agg('model ' || id, jsonb_strip_nulls(to_jsonb(m) || jsonb_build_object(
                      'provider', NULL, 'id', NULL, 'position', NULL, 'tiers', nullif(tiers, '[]')))), '{}')
           FROM models m WHERE provider = name)
FROM providers p
UNION ALL
SELECT 'route', name, name, to_jsonb(r) - '{name,updated_at}'::text[] || jsonb_build_object(
           'chain', array(SELECT model || ' via ' || provider FROM route_entries WHERE route = name ORDER BY position))
FROM routes r
UNION ALL
SELECT 'agent', name, name, to_jsonb(a) - 'name' FROM agents a
UNION ALL
SELECT 'secret', name, name, jsonb_build_object('version', left(md5(nonce), 8)) FROM secrets
UNION ALL
SELECT 'budgets', '', '', to_jsonb(b) - 'only_row' FROM budgets b
UNION ALL
SELECT 'prices', '', '', jsonb_build_object('models', count(*), 'date', max(listed_on),
                                           'version', to_hex(bit_xor(hashtext(vendor || model::text))))
FROM listed_models
UNION ALL
SELECT 'member', id::text, name, jsonb_build_object(
           'name', name, 'role', role, 'enabled', enabled, 'cap_usd', cap_usd, 'password_set_at', password_set_at,
           'link_expires_at', (SELECT max(expires_at) FROM setup_links WHERE user_id = id))
FROM users
UNION ALL
SELECT 'key', k.id::text, k.name, jsonb_build_object(
           'name', k.name, 'owner', u.name, 'scopes', scopes, 'cap_usd', k.cap_usd,
           'requests_per_minute', requests_per_minute, 'store_content', store_content)
FROM keys k JOIN users u ON u.id = owner_id WHERE revoked_at IS NULL;

CREATE TABLE audit (
    id bigint CONSTRAINT audit_pkey PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    who text NOT NULL,
    via text,
    action text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    -- A list of {field, before, after}.
    changes jsonb NOT NULL
);
