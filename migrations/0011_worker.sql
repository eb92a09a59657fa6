-- The subscription worker.

-- The settings of a `claude-code` provider. NULL for any other.
ALTER TABLE providers ADD worker jsonb;

-- Whether a subscription covered the step, whose cost is then 0.
ALTER TABLE steps ADD subscription boolean NOT NULL DEFAULT false;
