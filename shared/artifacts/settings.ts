export const artifactSettings = {};
