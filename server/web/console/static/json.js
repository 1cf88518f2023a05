// Deeper JSON is left as it is, since the indentation would be many times its size.
const maxDepth = 32;

// indentJSON returns an object or an array with line breaks and indentation, or undefined for any other text.
// It moves only white space. Parsing and printing would round large numbers, undo escapes and drop repeated keys.
export function indentJSON(text) {
  if (!/^\s*[[{]/.test(text) || !isJSON(text)) return undefined;
  let depth = 0, indented = '';
  const newLine = () => '\n' + '  '.repeat(depth);
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g)) {
    if (token === '{' || token === '[') {
      depth++;
      if (depth > maxDepth) return undefined;
      indented += token + newLine();
    } else if (token === '}' || token === ']') {
      depth--;
      indented += newLine() + token;
    } else if (token === ',') {
      indented += token + newLine();
    } else {
      indented += token === ':' ? ': ' : token;
    }
  }
  return indented;
}

function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
