-- The page's markup. holdall.audit.html fills in each {{part}}.

return [==[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{{title}}</title>
<style>
{{style}}</style>
</head>
<body>
<header>
  <h1>holdall <span>{{subject}}</span></h1>
  <dl>
{{cards}}
  </dl>
</header>
{{blockers}}
{{advice}}
{{warnings}}
<noscript>The map and the table of objects need JavaScript.</noscript>
<main hidden>
  <section>
    <h2>Retained size <small>An object, and all that only it keeps. A click or Enter zooms in, Esc zooms out, and the
      arrow keys move.</small></h2>
    <nav id="trail" aria-label="Zoom"></nav>
    <div id="map" role="tree" aria-label="A treemap of retained size"></div>
    <div id="caption">
      <p><code id="caption-path"></code><br><span id="caption-facts"></span></p>
      <ul id="legend"></ul>
    </div>
  </section>
{{by_field}}
{{groups}}
  <section>
    <h2>Objects <small id="matches" aria-live="polite"></small></h2>
    <input id="search" type="search" aria-label="Search" placeholder="Search paths, fields, kinds and source lines">
    <button id="scope" hidden></button>
    <table id="objects">
      <thead>
        <tr>
          <th class="figure"><button data-order="retained">Retained</button></th>
          <th class="figure share">Share</th>
          <th class="figure self"><button data-order="self">Self</button></th>
          <th class="figure viewed"><button data-order="viewed">Viewed</button></th>
          <th class="path">Path</th>
          <th class="object">Object</th>
        </tr>
      </thead>
    </table>
    <button id="more">Show more</button>
  </section>
</main>
{{globals}}
{{by_name}}
<script id="data" type="application/json">{{data}}</script>
<script>
"use strict";
{{script}}start();
</script>
</body>
</html>
]==]
