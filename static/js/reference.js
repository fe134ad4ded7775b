// Shows the OpenAPI document with Swagger UI.

const main = document.querySelector("#reference");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

SwaggerUIBundle({
  domNode: main,
  url: main.dataset.document,
  deepLinking: true,
  defaultModelsExpandDepth: -1,
  validatorUrl: null, // it would send the document's address to swagger.io
});
