-- Notices of password links, correcting the steps of a replica that stalled, two leaks closed in stored data,
-- and idempotency keys for missions and schedules.

-- An admin made a link that sets the password of someone who had joined.
CREATE TABLE password_notices (
    user_id uuid NOT NULL CONSTRAINT password_notices_user REFERENCES users ON DELETE CASCADE,
    -- The hash of the link's token.
    token_hash bytea CONSTRAINT password_notices_pkey PRIMARY KEY,
    made_by text NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now(),
    used_at timestamptz,
    first_dismissed_at timestamptz
);

-- Each login dismisses notices for itself, so whoever used a link cannot hide it from the account's owner.
ALTER TABLE logins ADD notices_dismissed_at timestamptz NOT NULL DEFAULT '-infinity';

-- No admin can make a link for the first admin, so one that is still open must not work either.
DELETE FROM setup_links
WHERE expires_at IS NOT NULL AND user_id = (SELECT id FROM users WHERE role = 'admin' ORDER BY created_at LIMIT 1);

-- A replica that stalls is taken for dead, and its open steps are counted as interrupted and unpriced. If it then
-- records how such a step really ended, the totals get the difference.
CREATE FUNCTION recount_step() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    run record;
BEGIN
    SELECT owner_id, agent, key_id INTO run FROM runs WHERE id = NEW.run_id;

    UPDATE spend_hours SET
        failed_steps = failed_steps + (NEW.status = 'failed')::int,
        unpriced_steps = unpriced_steps - (NEW.cost_usd IS NOT NULL)::int,
        input_tokens = input_tokens + coalesce(NEW.input_tokens, 0),
        output_tokens = output_tokens + coalesce(NEW.output_tokens, 0),
        cache_read_tokens = cache_read_tokens + coalesce(NEW.cache_read_tokens, 0),
        cache_write_tokens = cache_write_tokens + coalesce(NEW.cache_write_tokens, 0),
        cost_usd = cost_usd + coalesce(NEW.cost_usd, 0)
    WHERE hour = date_trunc('hour', NEW.started_at, 'UTC')
      AND (owner_id, purpose, provider, model) = (run.owner_id, NEW.purpose, NEW.provider, NEW.model)
      AND (agent, route) IS NOT DISTINCT FROM (run.agent, NEW.route);

    UPDATE spend_days SET
        unpriced_steps = unpriced_steps - (NEW.cost_usd IS NOT NULL)::int,
        input_tokens = input_tokens + coalesce(NEW.input_tokens, 0),
        output_tokens = output_tokens + coalesce(NEW.output_tokens, 0),
        cache_read_tokens = cache_read_tokens + coalesce(NEW.cache_read_tokens, 0),
        cache_write_tokens = cache_write_tokens + coalesce(NEW.cache_write_tokens, 0),
        cost_usd = cost_usd + coalesce(NEW.cost_usd, 0),
        cache_saved_usd = cache_saved_usd + cache_saving(NEW),
        estimate_usd = estimate_usd + coalesce(NEW.estimate_usd, 0) - coalesce(OLD.estimate_usd, 0)
    WHERE day = (NEW.started_at AT TIME ZONE 'UTC')::date
      AND (owner_id, purpose, provider, model) = (run.owner_id, NEW.purpose, NEW.provider, NEW.model)
      AND (agent, route, key_id) IS NOT DISTINCT FROM (run.agent, NEW.route, run.key_id);
    RETURN NULL;
END $$;

-- Only a step whose own replica saw it end has a latency.
CREATE TRIGGER steps_recounted_when_corrected AFTER UPDATE ON steps FOR EACH ROW
    WHEN (OLD.status = 'interrupted' AND OLD.latency_ms IS NULL AND NEW.latency_ms IS NOT NULL)
    EXECUTE FUNCTION recount_step();

-- A provider's error can quote a message, so the errors of chats and missions that were deleted are erased too.
WITH deleted AS (
    SELECT id FROM runs
    WHERE (kind IN ('turn', 'title', 'memory') AND chat_id IS NULL)
       OR (kind = 'mission' AND NOT EXISTS (SELECT FROM mission_runs WHERE run_id = runs.id))
), their_steps AS (
    UPDATE steps SET error = 'The text of this error was deleted.' WHERE run_id IN (TABLE deleted) AND error IS NOT NULL
)
UPDATE runs SET error = CASE WHEN error IS NOT NULL THEN 'The text of this error was deleted.' END, dispatch = NULL
WHERE id IN (TABLE deleted) AND (error IS NOT NULL OR dispatch IS NOT NULL);

-- A request to begin a mission or add a schedule can be repeated after its reply was lost.
ALTER TABLE missions ADD idempotency_key text,
    ADD CONSTRAINT missions_idempotency_key UNIQUE (owner_id, idempotency_key);
ALTER TABLE schedules ADD idempotency_key text,
    ADD CONSTRAINT schedules_idempotency_key UNIQUE (owner_id, idempotency_key);
