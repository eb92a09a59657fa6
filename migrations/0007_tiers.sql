-- The kill switch, triage, dispatch, and what of a chat is context.

CREATE TABLE kill_switch (
    only_row boolean CONSTRAINT kill_switch_pkey PRIMARY KEY DEFAULT true CONSTRAINT kill_switch_once CHECK (only_row),
    -- Both are NULL while it is released.
    engaged_at timestamptz,
    engaged_by text
);
INSERT INTO kill_switch DEFAULT VALUES;

CREATE TABLE turn_settings (
    only_row boolean CONSTRAINT turn_settings_pkey PRIMARY KEY DEFAULT true CONSTRAINT turn_settings_once CHECK (only_row),
    settings jsonb NOT NULL
);
INSERT INTO turn_settings (settings) VALUES ('{}');

ALTER TABLE runs ADD dispatch jsonb, ADD tier_reason text;

ALTER TABLE chats
    ADD endless boolean NOT NULL DEFAULT false,
    -- Whether a message that finds `agent` empty chooses one.
    ADD auto boolean NOT NULL DEFAULT false,
    ADD agent_choice text GENERATED ALWAYS AS (coalesce(agent, CASE WHEN auto THEN 'auto' END)) STORED;

ALTER TABLE turns
    -- Whether nothing up to here is context for later turns.
    ADD clears boolean NOT NULL DEFAULT false,
    -- Of the context up to and including this turn, so it holds for every version that follows.
    ADD summary text;

-- The examples that only one member's messages are compared with.
CREATE TABLE corrections (
    id uuid CONSTRAINT corrections_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT corrections_owner REFERENCES users ON DELETE CASCADE,
    agent text NOT NULL CONSTRAINT corrections_agent REFERENCES agents ON UPDATE CASCADE ON DELETE CASCADE,
    text text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX corrections_by_owner ON corrections (owner_id, id);

-- A cache, by the MD5 of the example's text.
CREATE TABLE example_vectors (
    model text NOT NULL,
    digest uuid NOT NULL,
    vector bytea NOT NULL,
    CONSTRAINT example_vectors_pkey PRIMARY KEY (model, digest)
);

-- An estimate, and so no part of the ledger's totals.
CREATE TABLE triage_days (
    day date NOT NULL,
    owner_id uuid NOT NULL,
    messages bigint NOT NULL,
    simple bigint NOT NULL,
    unpriced_steps bigint NOT NULL,
    classifier_usd numeric NOT NULL,
    saved_usd numeric NOT NULL,
    CONSTRAINT triage_days_pkey PRIMARY KEY (day, owner_id)
);

ALTER VIEW configuration RENAME TO reading_configuration;
CREATE VIEW configuration (kind, id, name, state) AS
SELECT * FROM reading_configuration
UNION ALL
SELECT 'kill switch', '', '', jsonb_build_object('engaged', engaged_at IS NOT NULL) FROM kill_switch
UNION ALL
SELECT 'turn settings', '', '', settings FROM turn_settings;
