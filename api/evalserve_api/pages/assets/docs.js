// Swagger UI, on a copy of the schema that suits its "Try it out".
"use strict";

const FORM = "multipart/form-data";

// It would fill each optional field with a made-up value, and send that.
function suitForm(form) {
  for (const [name, field] of Object.entries(form.properties)) {
    if (form.required.includes(name)) continue;
    const kind = field.anyOf?.[0] ?? field;
    const choices = kind.type === "boolean" ? ["true", "false"] : kind.enum;
    const description = `${field.description}${choices ? ` One of: ${choices.map((each) => `\`${each}\``).join(" or ")}.` : ""}`;
    form.properties[name] = kind.type === "array" ? { ...kind, description, example: [] } : { type: "string", description, example: "" };
  }
  form.properties.file.description += ` To try it, take [this sample file](${location.origin}${root}/assets/sample.csv).`;
}

// Left alone, it shows a form's fields as JSON once the content type is switched, and says nothing of a missing file.
function mendedBodies() {
  const wrapActions = {
    setRequestContentType: (set, { oas3Actions, oas3Selectors }) => ({ value, pathMethod }) => {
      const before = oas3Selectors.requestContentType(...pathMethod);
      set({ value, pathMethod });
      if (!before || before === value) return;
      oas3Actions.setRetainRequestBodyValueFlag({ value: false, pathMethod });
      oas3Actions.setRequestBodyValue({ value: undefined, pathMethod });
    },
    setRequestBodyValidateError: (set) => (given) => {
      set(given);
      if (given.validationErrors.missingRequiredKeys.includes("file")) alert("Choose a file first.");
    },
  };
  return { statePlugins: { oas3: { wrapActions } } };
}

const SOME_KEY = "YOUR_KEY";
let signing = Promise.resolve();

// Authorize and Logout begin and end the session of the pages, so that this page holds no access of its own.
function sharedSession() {
  const post = (path, fields) => fetch(location.origin + root + path, { method: "POST", body: new URLSearchParams(fields) });
  const wrapActions = {
    authorize: (authorize) => async (given) => {
      if (given.key.value === SOME_KEY) return authorize(given);
      signing = post("/sign-in", { key: given.key.value, next: "/docs" }).then(async (answer) => {
        if (!answer.ok) return alert("That is not a key of this service.");
        tellOtherTabs(new DOMParser().parseFromString(await answer.text(), "text/html").documentElement.dataset.project);
        authorize({ key: { ...given.key, value: SOME_KEY } });
      });
    },
    logout: (logout) => (names) => {
      logout(names);
      signing = post("/sign-out", {}).then(() => tellOtherTabs("")).then(showAnew);
    },
  };
  return { statePlugins: { auth: { wrapActions } } };
}

async function bySession(request) {
  await signing;
  delete request.headers.Authorization;
  Object.assign(request.headers, sessionHeaders());
  return request;
}

async function showDocs(place) {
  const spec = await (await fetch(location.origin + place.dataset.schema)).json();
  const bodies = Object.values(spec.paths).map((path) => path.post?.requestBody).filter((body) => body?.content[FORM]);
  for (const body of bodies) suitForm(spec.components.schemas[body.content[FORM].schema.$ref.split("/").pop()]);
  // A file cannot be an example, so JSON comes first where a route takes both.
  for (const body of bodies) body.content = Object.fromEntries(Object.entries(body.content).sort());
  spec.servers = [{ url: location.origin + root }];
  const withKeys = {
    plugins: [mendedBodies, sharedSession],
    requestInterceptor: bySession,
    showMutatedRequest: false, // the curl command needs its key
    onComplete: () => shown.project && ui.preauthorizeApiKey("key", SOME_KEY),
  };
  const ui = SwaggerUIBundle({
    plugins: [mendedBodies],
    ...("hasKeys" in place.dataset && withKeys),
    spec,
    domNode: place,
    deepLinking: true,
    syntaxHighlight: false, // a result's thousands of numbers would freeze the page
    validatorUrl: null, // it is another site
  });
}

showDocs(document.querySelector("#swagger-ui"));
