/** The glue that the build generates beside `boot.js`. It loads the wasm and starts the frontend. */
export default function start(): Promise<unknown>;
