-- Evals: people's own cases, results, and the sources that hold an eval's fixtures while it runs.

-- NULL for a real source.
ALTER TABLE sources ADD stage uuid;
DROP INDEX sources_name_unique;
CREATE UNIQUE INDEX sources_name_unique ON sources (lower(name)) WHERE stage IS NULL;

CREATE TABLE eval_cases (
    id bigint CONSTRAINT eval_cases_pkey PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    suite text NOT NULL,
    set_name text NOT NULL,
    part text NOT NULL,
    -- Texts, by the names of the suite's columns.
    fields jsonb NOT NULL
);
CREATE INDEX eval_cases_by_set ON eval_cases (suite, set_name, part, id);

CREATE TABLE evals (
    id uuid CONSTRAINT evals_pkey PRIMARY KEY,
    status text NOT NULL,
    -- All of it, as the API gives it.
    result jsonb NOT NULL
);
-- So that one's times are not another's load.
CREATE UNIQUE INDEX evals_one_at_a_time ON evals (status) WHERE status = 'running';

-- Of dev sets only.
CREATE TABLE eval_results (
    eval_id uuid NOT NULL CONSTRAINT eval_results_eval REFERENCES evals ON DELETE CASCADE,
    number integer NOT NULL,
    text text NOT NULL,
    run_id uuid NOT NULL,
    mark text NOT NULL,
    why text NOT NULL,
    CONSTRAINT eval_results_pkey PRIMARY KEY (eval_id, number)
);
