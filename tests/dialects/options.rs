//! Settings and switches, as they appear in a request.

use serde_json::{Value, json};

use super::history::{assistant, body, call};
use crate::wire::{DIALECTS, body_of, request, settings, user};

/// Each row is some settings, and what the body holds at some pointers. Null means nothing.
#[track_caller]
fn assert_rows(dialect: &str, rows: Value) {
    for row in rows.as_array().unwrap() {
        let body = body(dialect, row[0].clone(), &[user("Hi")]);
        for (pointer, expected) in row[1].as_object().unwrap() {
            let expected = Some(expected).filter(|it| !it.is_null());
            assert_eq!(body.pointer(pointer), expected, "{pointer} for {}", row[0]);
        }
    }
}

#[test]
fn urls_keep_their_query_and_encode_the_model() {
    let paths = [
        ["chat/completions?"; 2],
        ["responses?"; 2],
        ["messages?"; 2],
        ["models/a%2Fb%3A0:streamGenerateContent?alt=sse&", "models/a%2Fb%3A0:generateContent?"],
        ["model/a%2Fb%3A0/converse-stream?", "model/a%2Fb%3A0/converse?"],
    ];
    for (dialect, paths) in DIALECTS.into_iter().zip(paths) {
        for (streaming, path) in [true, false].into_iter().zip(paths) {
            let changes =
                json!({ "baseURL": "/llm/?v=1", "model": "a/b:0", "streaming": streaming });
            assert_eq!(request(&settings(dialect, changes), &[]).url, format!("/llm/{path}v=1"));
        }
    }
}

#[test]
fn only_anthropics_own_host_gets_the_browser_header() {
    for (base, is_own) in [
        ("https://api.anthropic.com/v1", true),
        ("https://api.anthropic.com.gateway.test/v1", false),
        ("https://gateway.test/api.anthropic.com", false),
    ] {
        let headers = request(&settings("anthropic", json!({ "baseURL": base })), &[]).headers;
        assert!(headers.contains(&("anthropic-version", "2023-06-01")));
        assert_eq!(headers.iter().any(|header| header.0.ends_with("browser-access")), is_own);
    }
}

#[test]
fn a_tool_choice_is_sent_only_with_tools() {
    let forms = [
        ("/tool_choice", json!({ "type": "function", "function": { "name": "look" } })),
        ("/tool_choice", json!({ "type": "function", "name": "look" })),
        ("/tool_choice", json!({ "type": "tool", "name": "look" })),
        (
            "/toolConfig/functionCallingConfig",
            json!({ "mode": "ANY", "allowedFunctionNames": ["look"] }),
        ),
        ("/toolConfig/toolChoice", json!({ "tool": { "name": "look" } })),
    ];
    for (dialect, (pointer, form)) in DIALECTS.into_iter().zip(forms) {
        assert_rows(
            dialect,
            json!([
                [{ "toolChoice": { "toolName": "look" } }, { pointer: form }],
                [{ "toolChoice": "required", "tools": [] }, { pointer: null, "/tools": null }],
            ]),
        );
    }
}

#[test]
fn chat_defaults_follow_the_model_and_each_can_be_switched() {
    let low = json!({ "effort": "low" });
    assert_rows(
        "openai-chat",
        json!([
            [{ "maxOutputTokens": 9, "system": "S" }, {
                "/max_completion_tokens": 9, "/stream_options/include_usage": true, "/store": null,
                "/messages/0/role": "system", "/tools/0/function/strict": null,
            }],
            [{ "streaming": false }, { "/stream": false, "/stream_options": null }],
            [{ "model": "deepseek-chat", "maxOutputTokens": 9 }, { "/max_tokens": 9 }],
            [{ "model": "gpt-5.1", "system": "S" }, { "/messages/0/role": "developer" }],
            [{ "model": "gpt-4o", "system": "S" }, { "/messages/0/role": "system" }],
            [{ "model": "gpt-oss-20b", "system": "S" }, { "/messages/0/role": "system" }],
            [{ "baseURL": "https://api.mistral.ai/v1" }, { "/stream_options": null }],
            [{ "maxOutputTokens": 9, "system": "S", "compat": {
                "legacyMaxTokens": true, "developerRole": true, "streamUsage": false,
                    "store": false, "strict": true,
            } }, {
                "/max_tokens": 9, "/max_completion_tokens": null, "/stream_options": null,
                    "/store": false,
                "/messages/0/role": "developer", "/tools/0/function/strict": true,
            }],
            [{ "reasoning": low }, { "/reasoning_effort": "low" }],
            [{ "reasoning": low, "model": "kimi-k2" },
                { "/thinking/type": "enabled", "/reasoning_effort": null }],
            [{ "reasoning": { "budgetTokens": 99 }, "baseURL": "https://openrouter.ai/api/v1" },
                { "/reasoning": { "max_tokens": 99 } }],
            [{ "reasoning": { "budgetTokens": 99 },
                "compat": { "reasoningFormat": "enable_thinking" } },
                { "/enable_thinking": true, "/thinking_budget": 99 }],
            [{ "reasoning": { "effort": "none" },
                "compat": { "reasoningFormat": "chat_template_kwargs" } },
                { "/chat_template_kwargs/enable_thinking": false }],
            [{ "reasoning": low, "compat": { "reasoningFormat": "none" } },
                { "/reasoning_effort": null }],
            [{ "promptCache": { "key": "k" } }, { "/prompt_cache_key": "k" }],
        ]),
    );
}

#[test]
fn responses_is_stateless_and_not_strict() {
    assert_rows(
        "openai-responses",
        json!([
            [{ "reasoning": { "effort": "high" }, "system": "S" }, {
                "/store": false, "/include": ["reasoning.encrypted_content"], "/instructions": "S",
                "/tools/0/strict": false, "/reasoning": { "effort": "high", "summary": "auto" },
            }],
            [{ "model": "gpt-4o" }, { "/include": null }],
        ]),
    );
}

#[test]
fn claude_thinks_in_the_way_its_version_allows() {
    let (high, budget) = (json!({ "effort": "high" }), json!({ "budgetTokens": 5000 }));
    assert_rows(
        "anthropic",
        json!([
            [{ "model": "claude-3-haiku-20240307", "temperature": 0.5 },
                { "/max_tokens": 4096, "/temperature": 0.5 }],
            [{ "model": "claude-opus-4-6", "reasoning": high, "temperature": 0.5 },
                { "/thinking/type": "adaptive", "/output_config/effort": "high",
                    "/temperature": null }],
            [{ "model": "claude-sonnet-4-20250514", "reasoning": high },
                { "/thinking/budget_tokens": 16000, "/max_tokens": 24000, "/output_config": null }],
            [{ "reasoning": { "budgetTokens": 5 } }, { "/thinking/budget_tokens": 1024 }],
            [{ "reasoning": budget, "maxOutputTokens": 4000 },
                { "/thinking/budget_tokens": 2000, "/max_tokens": 4000 }],
            [{ "reasoning": budget, "maxOutputTokens": 1024 }, { "/thinking": null }],
            [{ "reasoning": budget, "toolChoice": "required" }, { "/thinking": null }],
            [{ "reasoning": budget, "compat": { "adaptiveThinking": true } },
                { "/thinking/type": "adaptive" }],
            [{ "reasoning": { "effort": "none" } }, { "/thinking/type": "disabled" }],
        ]),
    );
    let moved = [user("Hi"), assistant(json!([call("a", json!({}))]))];
    assert_eq!(body("anthropic", json!({ "reasoning": budget }), &moved).get("thinking"), None);
}

#[test]
fn gemini_and_bedrock_name_reasoning_by_model() {
    let (low, config) = (json!({ "effort": "low" }), "/generationConfig/thinkingConfig");
    assert_rows(
        "gemini",
        json!([
            [{ "model": "gemini-3-pro", "reasoning": low },
                { config: { "includeThoughts": true, "thinkingLevel": "LOW" } }],
            [{ "model": "gemini-2.5-pro", "reasoning": low },
                { config: { "includeThoughts": true, "thinkingBudget": 2048 } }],
        ]),
    );
    let fields = "/additionalModelRequestFields";
    assert_rows(
        "bedrock",
        json!([
            [{ "model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "reasoning": low }, {
                fields: { "thinking": { "type": "enabled", "budget_tokens": 2048 } },
                "/inferenceConfig/maxTokens": 10048,
            }],
            [{ "model": "amazon.nova-2-lite-v1:0", "reasoning": low },
                { fields: { "reasoningConfig": { "type": "enabled",
                    "maxReasoningEffort": "low" } } }],
        ]),
    );
}

#[test]
fn caching_marks_the_shared_prefix_and_the_last_turn() {
    let mark = json!({ "type": "ephemeral", "ttl": "1h" });
    assert_rows(
        "anthropic",
        json!([
            [{ "system": "S" }, { "/system": "S", "/messages/0/content/0/cache_control": null }],
            [{ "system": "S", "promptCache": { "ttl": "1h" } },
                { "/system/0/cache_control": mark, "/messages/0/content/0/cache_control": mark }],
            [{ "promptCache": { "ttl": "1h" } },
                { "/tools/0/cache_control": mark, "/system": null }],
        ]),
    );
    let point = json!({ "cachePoint": { "type": "default" } });
    assert_rows(
        "bedrock",
        json!([
            [{ "system": "S", "promptCache": {} },
                { "/system/1": point, "/messages/0/content/1": point }],
        ]),
    );
    assert_rows(
        "gemini",
        json!([
            [{ "promptCache": { "key": "cachedContents/1" } },
                { "/cachedContent": "cachedContents/1", "/tools": null }],
            [{ "promptCache": { "key": "user-1" } }, { "/cachedContent": null }],
        ]),
    );
}

#[test]
fn a_schema_goes_to_the_json_mode() {
    let schema =
        json!({ "type": "object", "properties": { "n": { "type": "number", "minimum": 1 } } });
    let closed = json!({
        "type": "object",
        "properties": { "n": { "type": "number", "description": "(minimum: 1)" } },
        "additionalProperties": false,
    });
    let forms = [
        json!({ "/response_format/json_schema": { "name": "output", "schema": schema } }),
        json!({ "/text/format/schema": schema, "/text/format/strict": false }),
        json!({ "/output_config/format/schema": closed, "/system": null }),
        json!({ "/generationConfig/responseJsonSchema": schema }),
        json!({ "/outputConfig/textFormat/structure/jsonSchema/schema": closed.to_string() }),
    ];
    for (dialect, form) in DIALECTS.into_iter().zip(forms) {
        assert_rows(dialect, json!([[{ "outputSchema": schema }, form]]));
    }
}

#[test]
fn a_schema_that_the_json_mode_cannot_carry_goes_in_the_system_text() {
    let schema = json!({ "type": "object", "additionalProperties": { "type": "number" } });
    for (dialect, model, mode, expected) in [
        (
            "openai-chat",
            "deepseek-chat",
            "/response_format",
            Some(json!({ "type": "json_object" })),
        ),
        ("gemini", "gemini-2.5-flash", "/generationConfig/responseMimeType", None),
        ("anthropic", "claude-sonnet-4-5", "/output_config", None),
    ] {
        let body = body(dialect, json!({ "model": model, "outputSchema": schema }), &[user("Hi")]);
        assert_eq!(body.pointer(mode), expected.as_ref());
        assert!(body.to_string().contains(r#"\"additionalProperties\":{"#), "{body}");
    }
}

#[test]
fn extra_body_has_the_last_word() {
    let mut settings = settings("gemini", json!({ "maxOutputTokens": 9 }));
    settings["extraBody"] = json!({ "tools": null, "generationConfig": { "topK": 3 } });
    let body = body_of(&settings, &[]);
    assert_eq!(body["generationConfig"], json!({ "maxOutputTokens": 9, "topK": 3 }));
    assert_eq!(body.get("tools"), None);
}
