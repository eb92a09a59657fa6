-- People, and the ways in which they prove who they are. Tokens are kept as SHA-256 hashes.

CREATE TABLE users (
    id uuid CONSTRAINT users_pkey PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL CONSTRAINT users_role_known CHECK (role IN ('admin', 'member')),
    -- NULL until the person has chosen a password.
    password_hash text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX users_name_unique ON users (lower(name));

-- The first admin exists from the start, so that what the admin token creates has an owner.
INSERT INTO users (id, name, role) VALUES (gen_random_uuid(), 'admin', 'admin');

-- A one-time link with which a person chooses their name and password.
CREATE TABLE setup_links (
    token_hash bytea CONSTRAINT setup_links_pkey PRIMARY KEY,
    user_id uuid NOT NULL CONSTRAINT setup_links_user REFERENCES users ON DELETE CASCADE
);

CREATE TABLE logins (
    token_hash bytea CONSTRAINT logins_pkey PRIMARY KEY,
    user_id uuid NOT NULL CONSTRAINT logins_user REFERENCES users ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);

CREATE TABLE keys (
    id uuid CONSTRAINT keys_pkey PRIMARY KEY,
    owner_id uuid NOT NULL CONSTRAINT keys_owner REFERENCES users ON DELETE CASCADE,
    name text NOT NULL,
    token_hash bytea NOT NULL CONSTRAINT keys_token_unique UNIQUE,
    scopes text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX keys_name_unique ON keys (owner_id, lower(name));
