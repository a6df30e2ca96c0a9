export * from '../../../shared/sources/versions/numbering.ts';

export const reservedNames = () => [];
