#[wasm_bindgen::prelude::wasm_bindgen(start)]
pub fn start() {}
