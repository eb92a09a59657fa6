-- What lets any replica stop an eval, and see that its server has died.

ALTER TABLE evals
    ADD heartbeat_at timestamptz NOT NULL DEFAULT now(),
    ADD stop_requested boolean NOT NULL DEFAULT false;
