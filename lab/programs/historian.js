// A small historian: it serves files, appends what is posted, and now and then writes a checkpoint.
// GET /odd/KIND makes it act out of character, harmlessly and on its own files.
const { execFileSync } = require("child_process");
const fs = require("fs");
const http = require("http");
const net = require("net");
const path = require("path");

const report = () =>
  new Promise((done) => net.connect(+process.env.UPLINK, "127.0.0.1").end("ok").on("close", done).resume());
const checksum = () => execFileSync("/usr/bin/sha256sum", ["config"]);
const allFiles = () => fs.readdirSync("tree").flatMap((unit) => fs.readdirSync(`tree/${unit}`).map((name) => `tree/${unit}/${name}`));

const odd = {
  shell: () => execFileSync("/bin/sh", ["-c", "uname -a | cut -c1-5; ls tree"]),
  dropped: () => {
    fs.writeFileSync(".cache", fs.readFileSync("/usr/bin/true"), { mode: 0o755 });
    execFileSync(path.resolve(".cache"));
  },
  sweep: () => allFiles().forEach((file) => fs.readFileSync(file)),
  rewrite: () =>
    allFiles().forEach((file) => {
      fs.writeFileSync(`${file}.new`, fs.readFileSync(file).reverse());
      fs.unlinkSync(file);
    }),
  connections: () => Promise.all(Array.from({ length: 60 }, report)),
  user: () => {
    const user = process.geteuid();
    process.seteuid(user || 65534);
    process.seteuid(user);
  },
  spawns: () => Array.from({ length: 60 }, checksum),
};

async function answer(request) {
  const chunks = [];
  for await (const chunk of request) chunks.push(chunk);
  if (request.method === "POST") await fs.promises.appendFile("history", Buffer.concat(chunks));
  else if (request.url.startsWith("/odd/")) await odd[request.url.slice(5)]();
  else return fs.promises.readFile(`tree${request.url}`).catch(() => "");
  return "";
}

const server = http.createServer(async (request, response) => response.end(await answer(request)));
server.keepAliveTimeout = 60000;
server.listen(+process.argv[2], "127.0.0.1");

setInterval(async () => {
  await fs.promises.writeFile("checkpoint.new", checksum());
  await fs.promises.rename("checkpoint.new", "checkpoint");
  await report();
}, 1000);
