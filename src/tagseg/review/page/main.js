const get = async (path) => (await fetch(`api/${path}`)).json();

const { run } = await get("state");
const overview = await get(`${run}/overview`);
document.getElementById("run").textContent = `${overview.folder}: ${overview.photos} photos`;
for (const { name, verdict, basis } of overview.classes) {
  const item = document.getElementById("classes").appendChild(document.createElement("li"));
  item.textContent = `${name}: ${verdict} (${basis})`;
}
