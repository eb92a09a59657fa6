-- Typed decisions: their settings, the named ones, the record, and how the model is doing.

CREATE TABLE decision_settings (
    only_row boolean CONSTRAINT decision_settings_pkey PRIMARY KEY DEFAULT true
        CONSTRAINT decision_settings_once CHECK (only_row),
    settings jsonb NOT NULL
);
INSERT INTO decision_settings (settings) VALUES ('{}');

CREATE TABLE named_decisions (
    name text CONSTRAINT named_decisions_pkey PRIMARY KEY,
    settings jsonb NOT NULL
);
CREATE UNIQUE INDEX named_decisions_name_unique ON named_decisions (lower(name));

CREATE TABLE decisions (
    id uuid CONSTRAINT decisions_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT decisions_owner REFERENCES users,
    run_id uuid NOT NULL,
    name text NOT NULL,
    -- The version that answered.
    model text NOT NULL,
    calibrated boolean NOT NULL,
    latency_ms bigint NOT NULL,
    -- Its opening, if its caller keeps content.
    state text,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX decisions_by_owner ON decisions (owner_id, id DESC);

CREATE TABLE decision_answers (
    decision_id uuid NOT NULL CONSTRAINT decision_answers_decision REFERENCES decisions ON DELETE CASCADE,
    position integer NOT NULL,
    question text NOT NULL,
    instructions text,
    -- A list of {option, probability}.
    odds jsonb NOT NULL,
    -- The option that a threshold is held against, and its probability.
    subject text NOT NULL,
    probability float8 NOT NULL,
    threshold float8,
    verdict text,
    -- The option that turned out to be right.
    outcome text,
    CONSTRAINT decision_answers_pkey PRIMARY KEY (decision_id, position)
);
CREATE INDEX decision_answers_with_outcome ON decision_answers (decision_id) WHERE outcome IS NOT NULL;

-- Holds a row while the last request to that entry has failed.
CREATE TABLE decision_outages (
    entry text CONSTRAINT decision_outages_pkey PRIMARY KEY,
    error text NOT NULL,
    since timestamptz NOT NULL DEFAULT now()
);

-- A row for each change of the version that answers.
CREATE TABLE decision_versions (
    id bigint CONSTRAINT decision_versions_pkey PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    entry text NOT NULL,
    version text NOT NULL,
    since timestamptz NOT NULL DEFAULT now()
);

ALTER VIEW configuration RENAME TO tiers_configuration;
CREATE VIEW configuration (kind, id, name, state) AS
SELECT * FROM tiers_configuration
UNION ALL
SELECT 'decision settings', '', '', settings FROM decision_settings
UNION ALL
SELECT 'named decision', name, name, settings - 'name' FROM named_decisions;
