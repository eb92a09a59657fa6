-- Whether a turn took its usual route, or the person asked for the main one. A new version of the
-- same message inherits that request.
ALTER TABLE turns ADD routing text NOT NULL DEFAULT 'usual'
    CONSTRAINT turns_routing CHECK (routing IN ('usual', 'main_route'));

-- Earlier releases recorded the request only as this sentence on the receipt.
UPDATE turns SET routing = 'main_route' FROM runs
WHERE runs.id = turns.run_id AND runs.tier_reason = 'You asked for the main route.';

-- Earlier releases began the key of a budget's alert with the words of its message.
UPDATE alerts SET event = regexp_replace(event, '^Today''s ', 'day ');
UPDATE alerts SET event = regexp_replace(event, '^This month''s ', 'month ');
