export const manifestSettings = {};
