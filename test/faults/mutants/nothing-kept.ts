export * from '../../../shared/objects/kept.ts';

export const allAnnotations = ({ metadata }) => metadata.annotations;
