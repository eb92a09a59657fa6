-- What agents read: sources, attachments, tools, skills and memories.

CREATE TABLE sources (
    id uuid CONSTRAINT sources_pkey PRIMARY KEY,
    name text NOT NULL,
    -- NULL for a source of uploaded files.
    path text,
    -- NULL is everyone.
    members uuid[]
);
CREATE UNIQUE INDEX sources_name_unique ON sources (lower(name));

-- Every file of a source, with its text or with the reason that it has none.
CREATE TABLE documents (
    id bigint CONSTRAINT documents_pkey PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    source_id uuid NOT NULL CONSTRAINT documents_source REFERENCES sources ON DELETE CASCADE,
    path text COLLATE "C" NOT NULL,
    -- Changes when the file does.
    stamp text NOT NULL,
    title text NOT NULL,
    -- What a link may call it, in lower case.
    names text[] NOT NULL,
    text text NOT NULL,
    problem text,
    -- An upload, as it was sent.
    original bytea,
    digest uuid NOT NULL GENERATED ALWAYS AS (md5(title || text)::uuid) STORED,
    CONSTRAINT documents_path_once UNIQUE (source_id, path)
);
CREATE INDEX documents_skipped ON documents (source_id, path) WHERE problem IS NOT NULL;

-- By content, so that moving a document costs no request.
CREATE TABLE vectors (
    model text NOT NULL,
    digest uuid NOT NULL,
    dimensions integer NOT NULL,
    -- One signed byte for each dimension of each passage.
    passages bytea NOT NULL,
    CONSTRAINT vectors_pkey PRIMARY KEY (model, digest)
);

CREATE TABLE attachments (
    id uuid CONSTRAINT attachments_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT attachments_owner REFERENCES users ON DELETE CASCADE,
    -- NULL until a message takes it.
    chat_id uuid CONSTRAINT attachments_chat REFERENCES chats ON DELETE CASCADE,
    name text NOT NULL,
    -- NULL for a document, whose content is its text in UTF-8.
    image_type text,
    content bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX attachments_by_chat ON attachments (chat_id, owner_id);
ALTER TABLE turns ADD attachments uuid[] NOT NULL DEFAULT '{}';

CREATE TABLE tool_settings (
    only_row boolean CONSTRAINT tool_settings_pkey PRIMARY KEY DEFAULT true CONSTRAINT tool_settings_once CHECK (only_row),
    settings jsonb NOT NULL
);
INSERT INTO tool_settings (settings) VALUES ('{}');

CREATE TABLE checks (
    name text CONSTRAINT checks_pkey PRIMARY KEY,
    settings jsonb NOT NULL
);
CREATE UNIQUE INDEX checks_name_unique ON checks (lower(name));

CREATE TABLE mcp_servers (
    name text CONSTRAINT mcp_servers_pkey PRIMARY KEY,
    settings jsonb NOT NULL,
    -- As the server described them when it was last validated.
    tools jsonb NOT NULL
);
CREATE UNIQUE INDEX mcp_servers_name_unique ON mcp_servers (lower(name));

CREATE TABLE skills (
    name text CONSTRAINT skills_pkey PRIMARY KEY,
    description text NOT NULL,
    body text NOT NULL,
    -- The folder's other files, by path.
    files jsonb NOT NULL,
    cites_sources boolean NOT NULL
);

-- The starters that have been installed, so that one that was deleted stays away.
CREATE TABLE starters (name text CONSTRAINT starters_pkey PRIMARY KEY);

CREATE TABLE memories (
    id uuid CONSTRAINT memories_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT memories_owner REFERENCES users ON DELETE CASCADE,
    text text NOT NULL,
    -- More words that bring it to mind.
    topics text NOT NULL,
    always boolean NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX memories_by_owner ON memories (owner_id);

-- Ids alone, so that a memory that is forgotten leaves every receipt.
ALTER TABLE runs ADD recalled uuid[];

ALTER VIEW configuration RENAME TO gateway_configuration;
CREATE VIEW configuration (kind, id, name, state) AS
SELECT * FROM gateway_configuration
UNION ALL
SELECT 'source', id::text, name, jsonb_build_object(
           'name', name, 'path', path,
           'members', CASE WHEN members IS NOT NULL
                           THEN array(SELECT u.name FROM users u WHERE u.id = ANY(members) ORDER BY 1) END)
FROM sources
UNION ALL
SELECT 'tool settings', '', '', settings FROM tool_settings
UNION ALL
SELECT 'check', name, name, settings - 'name' FROM checks
UNION ALL
SELECT 'MCP server', name, name, settings - 'name' || jsonb_build_object('tools', jsonb_path_query_array(tools, '$[*].name'))
FROM mcp_servers
UNION ALL
SELECT 'skill', name, name, to_jsonb(s) - 'name' || jsonb_build_object(
           'files', (SELECT jsonb_object_agg(key, left(md5(value), 8)) FROM jsonb_each_text(files)))
FROM skills s;

-- Everything but providers that names a secret.
CREATE VIEW tool_secrets (ref, used_by) AS
SELECT settings->>'credential_ref', 'web search' FROM tool_settings
UNION ALL
SELECT settings->>'credential_ref', 'the check “' || name || '”' FROM checks
UNION ALL
SELECT ref, 'the MCP server “' || name || '”' FROM mcp_servers,
LATERAL (SELECT settings->>'credential_ref' UNION ALL
         SELECT value FROM jsonb_each_text(settings->'env') WHERE value ~ '^(env|file|store):') AS refs (ref);
