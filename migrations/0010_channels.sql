-- Messengers: bots, the accounts that people have linked, and what is on its way in and out.

CREATE TABLE channels (
    id uuid CONSTRAINT channels_pkey PRIMARY KEY,
    name text NOT NULL,
    kind text NOT NULL,
    base_url text NOT NULL,
    credential_ref text NOT NULL,
    enabled boolean NOT NULL,
    -- As the messenger last named the bot.
    bot_id text,
    bot_name text,
    -- Why messages are not coming in.
    problem text
);
CREATE UNIQUE INDEX channels_name_unique ON channels (lower(name));
CREATE UNIQUE INDEX channels_bot_once ON channels (base_url, bot_id);

CREATE TABLE link_codes (
    user_id uuid CONSTRAINT link_codes_pkey PRIMARY KEY CONSTRAINT link_codes_user REFERENCES users ON DELETE CASCADE,
    code_hash bytea NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE links (
    id uuid CONSTRAINT links_pkey PRIMARY KEY,
    channel_id uuid NOT NULL CONSTRAINT links_channel REFERENCES channels ON DELETE CASCADE,
    user_id uuid NOT NULL CONSTRAINT links_user REFERENCES users ON DELETE CASCADE,
    -- The messenger's ids of the person, and of their conversation with the bot.
    account bigint NOT NULL,
    address bigint NOT NULL,
    account_name text NOT NULL,
    chat_id uuid CONSTRAINT links_chat REFERENCES chats ON DELETE SET NULL,
    receipts boolean NOT NULL DEFAULT true,
    -- The highest number in the inbox so far.
    last_number bigint NOT NULL,
    -- Why the last reply was not delivered.
    problem text,
    linked_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT links_account_once UNIQUE (channel_id, account)
);

CREATE TABLE inbox (
    id uuid CONSTRAINT inbox_pkey PRIMARY KEY,
    link_id uuid NOT NULL CONSTRAINT inbox_link REFERENCES links ON DELETE CASCADE,
    -- The messenger's, by which a message that comes twice is known.
    number bigint NOT NULL,
    is_urgent boolean NOT NULL,
    -- NULL once it is answered.
    message jsonb,
    received_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT inbox_once UNIQUE (link_id, number)
);
CREATE INDEX inbox_waiting ON inbox (link_id, id) WHERE message IS NOT NULL;

CREATE TABLE outbox (
    id bigint CONSTRAINT outbox_pkey PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    link_id uuid NOT NULL CONSTRAINT outbox_link REFERENCES links ON DELETE CASCADE,
    markdown text NOT NULL,
    -- Plain lines that go under it.
    footer text NOT NULL DEFAULT '',
    -- Not an alert, or news of a mission.
    is_reply boolean NOT NULL DEFAULT false,
    pieces_sent integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    not_before timestamptz NOT NULL DEFAULT now()
);

-- The events that admins have been told of.
CREATE TABLE alerts (event text CONSTRAINT alerts_pkey PRIMARY KEY);

-- The id in the inbox of the message that began the turn.
ALTER TABLE turns ADD origin uuid;
CREATE UNIQUE INDEX turns_origin_once ON turns (origin) WHERE origin IS NOT NULL;

ALTER VIEW configuration RENAME TO decisions_configuration;
CREATE VIEW configuration (kind, id, name, state) AS
SELECT * FROM decisions_configuration
UNION ALL
SELECT 'channel', id::text, name, to_jsonb(c) - '{id,bot_id,bot_name,problem}'::text[] FROM channels c;
