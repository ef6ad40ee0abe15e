// One style rule highlights every mention, however large the function is.
document.addEventListener("click", (event) => {
  const value = event.target.closest("[data-v]")?.dataset.v;
  document.getElementById("chosen").textContent = value === undefined ? "" : `
    b[data-v="${value}"] { color: #000; background: #ffdf3d; outline: 1px solid #a88a00; }
    g[data-v="${value}"] rect { fill: #ffdf3d; stroke: #a88a00; }
    g[data-v="${value}"] text { fill: #000; }
    footer #hint { display: none; }
    footer p#story${value} { display: block; }`;
});
