// The source of a page that is one file. What it holds no picture of comes from the user's disk, where that is at hand.

const data = JSON.parse(byId("data").textContent);

function diskUrl(photo) {
  if (location.protocol !== "file:" || data.pictures[photo]?.blank) return;
  const path = data.root + data.names[photo];
  const [folder, url] = data.folders.find(([folder]) => path.startsWith(folder));
  const parts = path.slice(folder.length).replace(/\p{Surrogate}/gu, "\ufffd").split(data.separator);
  return url + parts.map(encodeURIComponent).join("/");
}

const source = {
  ...data,
  fixes: (data.fixes ?? []).map(([photo, tag, score, box]) => ({ photo, tag, score, box, wrong: data.tags[photo].includes(tag) })),
  thumbnail: (photo) => data.pictures[photo]?.photo ?? diskUrl(photo),
  picture: diskUrl,
  mask: (photo) => data.pictures[photo]?.mask,
  size: (photo) => data.pictures[photo]?.size,
};

document.querySelector("nav").append(maskSwitch());
