-- Chats, runs and what they cost. Runs and steps hold the names of agents, routes and providers
-- as plain text, so that the record outlives what it names.

CREATE TABLE chats (
    id uuid CONSTRAINT chats_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT chats_owner REFERENCES users,
    title text NOT NULL,
    -- False while the title is only the opening of the first message.
    title_settled boolean NOT NULL,
    agent text CONSTRAINT chats_agent REFERENCES agents ON UPDATE CASCADE ON DELETE SET NULL,
    route text CONSTRAINT chats_route REFERENCES routes ON UPDATE CASCADE ON DELETE SET NULL,
    -- The last turn of the chosen versions.
    head_id uuid,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX chats_by_recency ON chats (owner_id, updated_at DESC, id DESC);

CREATE TABLE runs (
    id uuid CONSTRAINT runs_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT runs_owner REFERENCES users,
    kind text NOT NULL,
    status text NOT NULL DEFAULT 'running'
        CONSTRAINT runs_status_known CHECK (status IN ('running', 'done', 'failed', 'stopped', 'interrupted')),
    chat_id uuid CONSTRAINT runs_chat REFERENCES chats ON DELETE SET NULL,
    agent text,
    route text,
    tier text,
    language text,
    -- A list of parts: step marks, text, reasoning, tool calls and their results.
    output jsonb NOT NULL DEFAULT '[]',
    error text,
    stop_requested boolean NOT NULL DEFAULT false,
    started_at timestamptz NOT NULL DEFAULT now(),
    heartbeat_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE INDEX runs_by_owner ON runs (owner_id, id DESC);
CREATE INDEX runs_by_chat ON runs (chat_id) WHERE chat_id IS NOT NULL;
CREATE INDEX runs_running ON runs (id) WHERE status = 'running';
CREATE UNIQUE INDEX runs_one_turn_at_a_time ON runs (chat_id) WHERE status = 'running' AND kind = 'turn';

-- Turns form a tree: those with the same parent are versions of one another.
CREATE TABLE turns (
    run_id uuid CONSTRAINT turns_pkey PRIMARY KEY CONSTRAINT turns_run REFERENCES runs,
    chat_id uuid NOT NULL CONSTRAINT turns_chat REFERENCES chats ON DELETE CASCADE,
    parent_id uuid CONSTRAINT turns_parent REFERENCES turns,
    -- The person's message, as a list of parts.
    message jsonb NOT NULL
);
CREATE INDEX turns_by_chat ON turns (chat_id);
CREATE INDEX turns_by_parent ON turns (parent_id);
ALTER TABLE chats ADD CONSTRAINT chats_head FOREIGN KEY (head_id) REFERENCES turns;
CREATE INDEX chats_by_head ON chats (head_id);

CREATE TABLE steps (
    run_id uuid NOT NULL CONSTRAINT steps_run REFERENCES runs,
    number integer NOT NULL,
    purpose text NOT NULL,
    reason text NOT NULL,
    route text,
    provider text NOT NULL,
    model text NOT NULL,
    status text NOT NULL DEFAULT 'running'
        CONSTRAINT steps_status_known CHECK (status IN ('running', 'done', 'failed', 'stopped', 'interrupted')),
    error text,
    finish text,
    input_tokens bigint,
    output_tokens bigint,
    cache_read_tokens bigint,
    cache_write_tokens bigint,
    -- The prices that the step was charged at.
    input_usd_per_mtok numeric,
    output_usd_per_mtok numeric,
    cache_read_usd_per_mtok numeric,
    cache_write_usd_per_mtok numeric,
    -- NULL is unknown, which is not the same as zero.
    cost_usd numeric,
    started_at timestamptz NOT NULL DEFAULT now(),
    latency_ms bigint,
    first_content_ms bigint,
    CONSTRAINT steps_pkey PRIMARY KEY (run_id, number)
);

-- Every total is read from here. A step counts in the UTC hour in which it began.
CREATE TABLE spend_hours (
    hour timestamptz NOT NULL,
    owner_id uuid NOT NULL,
    purpose text NOT NULL,
    agent text,
    route text,
    provider text NOT NULL,
    model text NOT NULL,
    steps bigint NOT NULL,
    failed_steps bigint NOT NULL,
    unpriced_steps bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    cost_usd numeric NOT NULL,
    CONSTRAINT spend_hours_once UNIQUE NULLS NOT DISTINCT (hour, owner_id, purpose, agent, route, provider, model)
);

-- A trigger, so that no way of ending a step can leave the totals behind.
CREATE FUNCTION count_step() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO spend_hours AS h
    SELECT date_trunc('hour', NEW.started_at, 'UTC'), r.owner_id, NEW.purpose, r.agent, NEW.route, NEW.provider,
           NEW.model, 1, (NEW.status = 'failed')::int, (NEW.cost_usd IS NULL)::int,
           coalesce(NEW.input_tokens, 0), coalesce(NEW.output_tokens, 0), coalesce(NEW.cache_read_tokens, 0),
           coalesce(NEW.cache_write_tokens, 0), coalesce(NEW.cost_usd, 0)
    FROM runs r WHERE r.id = NEW.run_id
    ON CONFLICT ON CONSTRAINT spend_hours_once DO UPDATE SET
        steps = h.steps + 1,
        failed_steps = h.failed_steps + excluded.failed_steps,
        unpriced_steps = h.unpriced_steps + excluded.unpriced_steps,
        input_tokens = h.input_tokens + excluded.input_tokens,
        output_tokens = h.output_tokens + excluded.output_tokens,
        cache_read_tokens = h.cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = h.cache_write_tokens + excluded.cache_write_tokens,
        cost_usd = h.cost_usd + excluded.cost_usd;
    RETURN NULL;
END $$;

CREATE TRIGGER steps_count_when_ended AFTER UPDATE OF status ON steps FOR EACH ROW
    WHEN (OLD.status = 'running' AND NEW.status <> 'running') EXECUTE FUNCTION count_step();
