{% import "components.html" as components -%}
"use strict";
{% set own = ["alerts.js", "parts.js", "server.js", "saved.js", "journal.js", "aim.js", "masking.js", "quiz.js", "teaching.js", "learning.js", "verifying.js", "steps.js", "main.js"] %}
{%- for script in components.viewing + components.reviewing + own %}{% include script %}
{% endfor %}
