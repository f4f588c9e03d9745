// Swagger UI, on a copy of the schema that suits its "Try it out".
"use strict";

const FORM = "multipart/form-data";

// It would fill each optional field with a made-up value, and send that. Without a file it would do nothing, silently.
function suitForm(form) {
  for (const [name, field] of Object.entries(form.properties)) {
    if (form.required.includes(name)) continue;
    const kind = field.anyOf?.[0] ?? field;
    const choices = kind.type === "boolean" ? ["true", "false"] : kind.enum;
    const description = `${field.description}${choices ? ` One of: ${choices.map((each) => `\`${each}\``).join(" or ")}.` : ""}`;
    form.properties[name] = kind.type === "array" ? { ...kind, description, example: [] } : { type: "string", description, example: "" };
  }
  form.required = form.required.filter((name) => name !== "file");
}

async function showDocs(place) {
  const spec = await (await fetch(location.origin + place.dataset.schema)).json();
  const bodies = Object.values(spec.paths).map((path) => path.post?.requestBody).filter((body) => body?.content[FORM]);
  for (const body of bodies) suitForm(spec.components.schemas[body.content[FORM].schema.$ref.split("/").pop()]);
  // A file cannot be an example, so JSON comes first where a route takes both.
  for (const body of bodies) body.content = Object.fromEntries(Object.entries(body.content).sort());
  spec.servers = [{ url: location.origin + document.documentElement.dataset.root }];
  SwaggerUIBundle({
    spec,
    domNode: place,
    deepLinking: true,
    syntaxHighlight: false, // a result's thousands of numbers would freeze the page
    validatorUrl: null, // it is another site
  });
}

showDocs(document.querySelector("#swagger-ui"));
