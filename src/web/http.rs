//! Sends a request through the platform's `fetch`.

use wasm_bindgen::prelude::*;

/// Resolves once the headers are in. The body stays a `ReadableStream` for the shim to read.
#[wasm_bindgen]
pub async fn send(url: String, init: web_sys::RequestInit) -> Result<web_sys::Response, JsValue> {
    // gloo-net's builder would add a stray `&` to a URL that has a query.
    let request = web_sys::Request::new_with_str_and_init(&url, &init)?;
    match gloo_net::http::Request::from(request).send().await {
        Ok(response) => Ok(response.into()),
        Err(error) => Err(js_sys::Error::new(&error.to_string()).into()),
    }
}
