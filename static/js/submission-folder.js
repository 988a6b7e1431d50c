// Chooses the files of a folder as roost/folders.py does outside a repository, so that the rest is never sent.

const NEVER_SENT = [".git", "__pycache__"];
const ENVIRONMENT_MARKS = ["pyvenv.cfg", "conda-meta"];
const GLOB_PARTS = /(?<=^|\/)\*\*(?:\/|$)|\*+|\?|\[[!^]?\]?[^\]]*\]|\\.|./gsu;

export class FolderRefused extends Error {}

function sourceOf(part) {
  if (part === "**/") return "(?:.*/)?";
  if (part.startsWith("*")) return "[^/]*";
  if (part === "?") return "[^/]";
  if (part.length > 2 && part.startsWith("[")) return part.replace(/^\[!/, "[^").replace(/^(\[\^?)\]/, "$1\\]");
  return part.replace(/^\\(?=.)/s, "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function ruleOf(line, prefix) {
  const [, negation, glob, slash] = /^(!?)(.*?)(\/?)$/s.exec(line);
  const start = glob.includes("/") ? "" : "(?:.*/)?";
  const source = glob.replace(/^\//, "").replace(GLOB_PARTS, sourceOf);
  const end = glob.endsWith("/**") ? ".+" : "";
  return { prefix, pattern: new RegExp(`^${start}${source}${end}$`, "s"), excludes: !negation, onlyFolders: Boolean(slash) };
}

async function rulesIn(file, prefix) {
  if (!(file instanceof File)) return [];
  const bytes = new Uint8Array(await file.arrayBuffer());
  const text = new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/(?<!\\) +$/, ""));
  try {
    return lines.filter((line) => line && !line.startsWith("#")).map((line) => ruleOf(line, prefix));
  } catch {
    throw new FolderRefused(`${prefix}${file.name} has a pattern that cannot be read.`);
  }
}

// Undefined if no rule speaks of it.
function excludes(rules, name, isFolder) {
  const applies = (rule) => (isFolder || !rule.onlyFolders) && rule.pattern.test(name.slice(rule.prefix.length));
  return rules.findLast(applies)?.excludes;
}

// A folder is a Map from names to Files and folders.
function treeOf(files) {
  const root = new Map();
  for (const file of files) {
    let folder = root;
    for (const name of file.webkitRelativePath.split("/").slice(1, -1)) {
      if (!folder.has(name)) folder.set(name, new Map());
      folder = folder.get(name);
    }
    folder.set(file.name, file);
  }
  return root;
}

async function* walk(folder, prefix, outerGit, outerOwn) {
  const git = [...outerGit, ...(await rulesIn(folder.get(".gitignore"), prefix))];
  const own = [...outerOwn, ...(await rulesIn(folder.get(".roostignore"), prefix))];
  for (const key of [...folder.keys()].sort()) {
    const [child, name] = [folder.get(key), prefix + key];
    const isFolder = child instanceof Map;
    const isIgnored = excludes(git, name, isFolder);
    if (NEVER_SENT.includes(key) || (excludes(own, name, isFolder) ?? isIgnored)) continue;
    if (!isFolder) yield [name, child];
    else if (!ENVIRONMENT_MARKS.some((mark) => child.has(mark))) yield* walk(child, `${name}/`, isIgnored ? [] : git, own);
  }
}

// The parts of a post that portal/submission/folder_upload.py reads.
export async function packFolder(input) {
  const tree = treeOf(input.files);
  if (tree.has(".ssh")) throw new FolderRefused("That folder would take your keys along. Choose your project's folder.");
  const chosen = [];
  for await (const entry of walk(tree, "", [], [])) chosen.push(entry);
  if (!chosen.length) throw new FolderRefused("That folder has no files, or all of them are ignored.");
  const contents = new Blob(chosen.map(([, file]) => file));
  const [maxBytes, maxFiles] = [input.dataset.maxBytes, input.dataset.maxFiles].map(Number);
  if (contents.size > maxBytes || chosen.length > maxFiles) {
    const [largest] = chosen.reduce((most, entry) => (entry[1].size > most[1].size ? entry : most));
    throw new FolderRefused(
      `The form takes ${maxFiles} files and ${maxBytes / 2 ** 20} MiB. That folder has ${chosen.length} and ` +
        `${(contents.size / 2 ** 20).toFixed(1)} MiB, and its largest is ${largest}. Leave data out in .roostignore, or use roost run.`,
    );
  }
  return { listing: new Blob([JSON.stringify(chosen.map(([name, file]) => [name, file.size]))]), contents };
}
