-- What an admin configures. Rows refer to each other by name, and follow a rename.

CREATE TABLE secrets (
    name text CONSTRAINT secrets_pkey PRIMARY KEY,
    -- XChaCha20-Poly1305, with the name as associated data.
    nonce bytea NOT NULL,
    ciphertext bytea NOT NULL
);

CREATE TABLE providers (
    name text CONSTRAINT providers_pkey PRIMARY KEY,
    driver text NOT NULL,
    base_url text NOT NULL,
    credential_ref text CONSTRAINT providers_credential_is_ref CHECK (credential_ref ~ '^(env|file|store):'),
    preset text,
    enabled boolean NOT NULL
);
CREATE UNIQUE INDEX providers_name_unique ON providers (lower(name));

CREATE TABLE models (
    provider text NOT NULL CONSTRAINT models_provider REFERENCES providers ON UPDATE CASCADE ON DELETE CASCADE,
    id text NOT NULL,
    position integer NOT NULL,
    kind text NOT NULL CONSTRAINT models_kind_known CHECK (kind IN ('chat', 'embedding', 'decision')),
    input_usd_per_mtok numeric,
    output_usd_per_mtok numeric,
    cache_read_usd_per_mtok numeric,
    cache_write_usd_per_mtok numeric,
    context_tokens integer,
    CONSTRAINT models_pkey PRIMARY KEY (provider, id)
);

CREATE TABLE routes (
    name text CONSTRAINT routes_pkey PRIMARY KEY,
    strategy text NOT NULL DEFAULT 'ordered',
    enabled boolean NOT NULL DEFAULT true,
    retries integer NOT NULL DEFAULT 1,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX routes_name_unique ON routes (lower(name));

CREATE TABLE route_entries (
    route text NOT NULL CONSTRAINT route_entries_route REFERENCES routes ON UPDATE CASCADE ON DELETE CASCADE,
    position integer NOT NULL,
    provider text NOT NULL,
    model text NOT NULL,
    CONSTRAINT route_entries_pkey PRIMARY KEY (route, position),
    CONSTRAINT route_entries_once UNIQUE (route, provider, model),
    CONSTRAINT route_entries_model FOREIGN KEY (provider, model) REFERENCES models ON UPDATE CASCADE
);

CREATE TABLE agents (
    name text CONSTRAINT agents_pkey PRIMARY KEY,
    description text NOT NULL,
    prompt_overlay text NOT NULL DEFAULT '',
    route text NOT NULL CONSTRAINT agents_route REFERENCES routes ON UPDATE CASCADE,
    simple_route text CONSTRAINT agents_simple_route REFERENCES routes ON UPDATE CASCADE,
    review_route text CONSTRAINT agents_review_route REFERENCES routes ON UPDATE CASCADE,
    skills text[] NOT NULL DEFAULT '{}',
    tools text[] NOT NULL DEFAULT '{}',
    use_tools boolean NOT NULL DEFAULT true,
    memory boolean NOT NULL DEFAULT false,
    examples text[] NOT NULL DEFAULT '{}',
    budget_usd numeric,
    approval_allowlist text[] NOT NULL DEFAULT '{}',
    is_default boolean NOT NULL DEFAULT false,
    enabled boolean NOT NULL DEFAULT true,
    CONSTRAINT agents_default_is_enabled CHECK (enabled OR NOT is_default)
);
CREATE UNIQUE INDEX agents_name_unique ON agents (lower(name));

-- Exactly one agent is the default: the index allows at most one, and the trigger no fewer.
CREATE UNIQUE INDEX agents_at_most_one_default ON agents (is_default) WHERE is_default;

CREATE FUNCTION require_default_agent() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM agents WHERE is_default) THEN
        RAISE check_violation USING MESSAGE = 'one agent must be the default', CONSTRAINT = 'agents_keep_a_default';
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER agents_keep_a_default AFTER UPDATE OR DELETE ON agents
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION require_default_agent();

INSERT INTO routes (name) VALUES ('default'), ('summarize'), ('embedding'), ('classify'), ('decide');
INSERT INTO agents (name, description, route, is_default)
VALUES ('General', 'Everyday questions, writing and code', 'default', true);
