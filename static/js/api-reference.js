// Swagger UI, which comes with a Python package and is served by Roost itself.
const place = document.querySelector(".api-reference");

const dark = matchMedia("(prefers-color-scheme: dark)");
const followScheme = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followScheme);
followScheme();

window.SwaggerUIBundle({
  domNode: place,
  url: place.dataset.document,
  deepLinking: false, // its links sit inside buttons, where screen readers cannot reach them
  docExpansion: "none",
  defaultModelsExpandDepth: -1,
  tagsSorter: "alpha",
  validatorUrl: null,
});
