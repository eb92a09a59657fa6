-- Missions, their runs, the calls of theirs that write, and schedules.

CREATE TABLE schedules (
    id uuid CONSTRAINT schedules_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT schedules_owner REFERENCES users ON DELETE CASCADE,
    -- NULL once it is deleted.
    agent text CONSTRAINT schedules_agent REFERENCES agents ON UPDATE CASCADE ON DELETE SET NULL,
    goal text NOT NULL,
    budget_usd numeric,
    cron text NOT NULL,
    time_zone text NOT NULL,
    enabled boolean NOT NULL,
    next_at timestamptz NOT NULL,
    -- Why its last time began no mission.
    problem text
);

CREATE TABLE missions (
    id uuid CONSTRAINT missions_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT missions_owner REFERENCES users ON DELETE CASCADE,
    agent text CONSTRAINT missions_agent REFERENCES agents ON UPDATE CASCADE ON DELETE SET NULL,
    schedule_id uuid CONSTRAINT missions_schedule REFERENCES schedules ON DELETE SET NULL,
    goal text NOT NULL,
    budget_usd numeric NOT NULL,
    notes text[] NOT NULL DEFAULT '{}',
    -- The state machine's.
    state jsonb NOT NULL,
    status text NOT NULL GENERATED ALWAYS AS (state->>'status') STORED,
    -- Whoever holds it is the only one to work on the mission until then.
    lease uuid,
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX missions_by_owner ON missions (owner_id, id);
CREATE INDEX missions_unfinished ON missions (status) WHERE status IN ('running', 'waiting', 'paused');

-- A stage has several if it waited, was paused, failed or lost its server.
CREATE TABLE mission_runs (
    run_id uuid CONSTRAINT mission_runs_pkey PRIMARY KEY CONSTRAINT mission_runs_run REFERENCES runs,
    mission_id uuid NOT NULL CONSTRAINT mission_runs_mission REFERENCES missions ON DELETE CASCADE,
    stage integer NOT NULL,
    label text NOT NULL,
    -- How many of the mission's notes its prompt held.
    notes integer NOT NULL
);
CREATE INDEX mission_runs_by_mission ON mission_runs (mission_id, stage);

-- One leave for one call. A call whose outcome is unknown gets a new row, and so a new number to approve.
CREATE TABLE approvals (
    id bigint CONSTRAINT approvals_pkey PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    mission_id uuid NOT NULL CONSTRAINT approvals_mission REFERENCES missions ON DELETE CASCADE,
    stage integer NOT NULL,
    -- Among the stage's calls.
    position integer NOT NULL,
    tool text NOT NULL,
    arguments text NOT NULL,
    status text NOT NULL,
    why text NOT NULL,
    -- What the tool gave, or what the person said in denying it.
    result text NOT NULL DEFAULT '',
    is_told boolean NOT NULL DEFAULT false,
    asked_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX approvals_by_call ON approvals (mission_id, stage, position);
