# G1, G2 and G3. Whatever leaves the prompt is one tool call away, and a first read is never cut.
extends: observe
toolset: {enabled: true}
tail: {enabled: true}
dedup: {enabled: true}
